//! The names of the predicates that the solver implements. Each succeeds at most once.

macro_rules! builtins {
    ($($variant:ident $name:literal $arity:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin { $($variant),* }

        impl Builtin {
            pub const ALL: &[(Builtin, &str, usize)] = &[$((Builtin::$variant, $name, $arity)),*];
        }
    };
}

builtins! {
    Var "var" 1  NonVar "nonvar" 1  Atom "atom" 1  Number "number" 1  Integer "integer" 1  Float "float" 1
    Atomic "atomic" 1  Compound "compound" 1  Callable "callable" 1  IsList "is_list" 1  String "string" 1
    IsTensor "is_tensor" 1  Ground "ground" 1

    NotUnifiable "\\=" 2  Identical "==" 2  NotIdentical "\\==" 2  Variant "=@=" 2  Compare "compare" 3
    Before "@<" 2  After "@>" 2  NotAfter "@=<" 2  NotBefore "@>=" 2

    Functor "functor" 3  Arg "$arg" 3  Univ "=.." 2  CopyTerm "copy_term" 2  TermVariables "term_variables" 2
    Length "$length" 3  Search "$search" 3  Sort "sort" 4  Clauses "$clauses" 2  IsDefined "$defined" 1

    ToText "$text" 3  ReadTerm "$read_term" 2  Concatenate "$concatenate" 2  SubText "$sub_text" 4
    TextLength "atom_length" 2  Occurrences "$occurrences" 3  Split "split_string" 4  ChangeCase "$case" 3
    Format "$format" 3  Emit "$emit" 2  Raise "$raise" 3  Warn "warn" 2

    Holds "$holds" 2  Merge "$merge" 2  Fold "$fold" 3  Probability "$probability" 3

    Apply "$apply" 3  Concat "$concat_tensors" 2  Reduce "reduce" 3  Foreign "$foreign" 3
}
