% Plain Prolog: all ways to place the queens, and naive reverse. It needs a fact size(Rounds).
pick(X, [X | Rest], Rest).
pick(X, [Y | Ys], [Y | Rest]) :- pick(X, Ys, Rest).

safe(_, _, []).
safe(Queen, Gap, [Other | Rest]) :- Queen =\= Other + Gap, Queen =\= Other - Gap, Next is Gap + 1, safe(Queen, Next, Rest).

place([], Placed, Placed).
place(Free, Placed, All) :- pick(Queen, Free, Rest), safe(Queen, 1, Placed), place(Rest, [Queen | Placed], All).

join([], List, List).
join([X | Xs], List, [X | Rest]) :- join(Xs, List, Rest).
backwards([], []).
backwards([X | Xs], All) :- backwards(Xs, Rest), join(Rest, [X], All).

round(Round, Ways) :-
    First is Round * 10, Last is First + 8, numlist(First, Last, Free), aggregate_all(count, place(Free, [], _), Ways),
    End is First + 999, numlist(First, End, Long), backwards(Long, [End | _]).
answer(Total) :- size(Rounds), aggregate_all(sum(Ways), (between(1, Rounds, Round), round(Round, Ways)), Total).
query(answer(_)).
