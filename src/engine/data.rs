//! Fills a program's relations from its `data` blocks and from the facts that Rust code gives.

use super::{Options, Program};
use crate::diagnostic::{Fault, Result, Span, fault};
use crate::files::checksum;
use crate::program::{BodyCompiler, Loaded, Module};
use crate::tensor::{Array, Elements, parallel};
use crate::term::{Handle, Store, Symbol, Term};
use hashbrown::HashMap;
use ndarray::ArrayD;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Data {
    pub arrays: Arc<[Array]>,
    /// For each relation that was filled, which of its clauses those rows are.
    filled: Vec<(Symbol, usize, Span, Range<usize>)>,
    /// Of each block's files and then, where checkpoints need them, of the facts from Rust.
    pub checksums: Vec<u32>,
}

impl Data {
    fn fill(&mut self, loaded: &mut Loaded, (name, arity, span): (Symbol, usize, Span), rows: Vec<Term>, count: usize) {
        let relation = loaded.database.relation(name, arity, span);
        self.filled.push((name, arity, span, relation.len()..relation.len() + count));
        relation.add_facts(rows, count);
    }

    pub fn read(loaded: &mut Loaded, options: &Options) -> Result<Data, Vec<Fault>> {
        let (mut data, mut arrays, mut faults) = (Data::default(), Vec::new(), Vec::new());
        let (blocks, datasets) = (loaded.declarations.data.clone(), options.datasets());
        let read_all = || {
            for block in &blocks {
                match crate::data::read(
                    block,
                    datasets.as_deref(),
                    Arc::make_mut(&mut loaded.database.store),
                    &mut arrays,
                ) {
                    Ok(own) => {
                        data.checksums.push(checksum(bytemuck::cast_slice(&own.checksums)));
                        data.fill(loaded, (block.name, block.arguments.len(), block.span), own.rows, own.count);
                    }
                    Err(fault) => faults.push(fault),
                }
            }
        };
        if !blocks.is_empty() {
            parallel::with_threads(options.threads, read_all).map_err(|fault| vec![fault])?;
        }
        faults.extend(data.add_facts(loaded, options, &mut arrays).err());
        if faults.is_empty() { Ok(Data { arrays: arrays.into(), ..data }) } else { Err(faults) }
    }

    fn add_facts(&mut self, loaded: &mut Loaded, options: &Options, arrays: &mut Vec<Array>) -> Result<()> {
        let mut by_shape: HashMap<Vec<usize>, usize> = HashMap::new();
        let tensor = &mut |_: &mut Store, own: &ArrayD<f32>| {
            let at = *by_shape.entry(own.shape().to_vec()).or_insert_with(|| {
                arrays.push(Array { shape: own.shape().to_vec(), elements: Elements::Floats(Vec::new()) });
                arrays.len() - 1
            });
            let Elements::Floats(numbers) = &mut arrays[at].elements else { return Term::NIL };
            numbers.extend(own);
            Term::tensor(Handle::Row { array: at as u32, row: (numbers.len() / own.len() - 1) as u32 })
        };
        for (name, rows) in options.facts.iter().map(|own| &**own) {
            if options.checkpoints.is_some() {
                let sums: Vec<u32> = rows.iter().map(|row| checksum(format!("{name}{row:?}").as_bytes())).collect();
                self.checksums.push(checksum(bytemuck::cast_slice(&sums)));
            }
            for rows in rows.chunk_by(|a, b| a.len() == b.len()) {
                if BodyCompiler::is_control(name, rows[0].len()) {
                    return Err(fault(format!("facts cannot define `{name}`"), "give the predicate another name"));
                }
                let store = Arc::make_mut(&mut loaded.database.store);
                let terms = rows.iter().flatten().map(|value| value.term(store, tensor)).collect::<Result<_>>()?;
                self.fill(loaded, (Symbol::new(name), rows[0].len(), Span::default()), terms, rows.len());
            }
        }
        for Array { elements, .. } in &arrays[arrays.len() - by_shape.len()..] {
            let Elements::Floats(numbers) = elements else { continue };
            self.checksums.push(checksum(bytemuck::cast_slice(numbers)));
        }
        Ok(())
    }

    /// The same rows for an edited program, without reading the files again. `None` if its blocks have changed.
    pub fn taken_over(old: &Program, loaded: &mut Loaded) -> Option<Data> {
        let (blocks, database) =
            ([&*old.loaded, loaded].map(|own| format!("{:?}", own.declarations.data)), &old.loaded.database);
        (blocks[0] == blocks[1]).then_some(())?;
        let mut data = Data { filled: Vec::new(), ..old.data.clone() };
        for &(name, arity, span, ref range) in &old.data.filled {
            let heads = &database.predicate(database.find(Module::USER, name, arity)?).heads()
                [range.start * arity..range.end * arity];
            let store = Arc::make_mut(&mut loaded.database.store);
            let rows = heads.iter().map(|&term| store.import(&database.store, term)).collect();
            data.fill(loaded, (name, arity, span), rows, range.len());
        }
        Some(data)
    }
}
