//! Reads the term that declares a network. A layer that is not built in is another network, or a rule that gives layers.

use super::Networks;
use super::fitted::Earlier;
use crate::diagnostic::{Fault, Result, fault, suggest};
use crate::ground::{Grounder, Truth};
use crate::infer::constant;
use crate::program::Module;
use crate::syntax::{Writer, show};
use crate::tensor::{Activation, Layer, Owner, Pooling, Recurrence, Start, Window};
use crate::term::{Number, Symbol, Term, arithmetic};

const FORMS: [&str; 36] = [
    "linear(Outputs)",
    "conv(Channels, Size)",
    "max_pool(Size)",
    "avg_pool(Size)",
    "relu",
    "leaky_relu",
    "elu",
    "sigmoid",
    "tanh",
    "softmax",
    "dropout(Rate)",
    "batch_norm",
    "standardize(Goal)",
    "membership(Type, Concepts)",
    "nearest(Count, Concepts, Goal)",
    "flatten",
    "reshape(Shape)",
    "embedding(Size)",
    "gru_cell(Size)",
    "lstm_cell(Size)",
    "one_hot(Values)",
    "residual(Layers)",
    "branches(Lists)",
    "each(Layers)",
    "mlp(Sizes)",
    "frozen(Layers)",
    "pretrained(File, Name, Layers)",
    "crop(Top, Left, Height, Width)",
    "resize(Height, Width)",
    "pad(Pixels)",
    "global_avg_pool",
    "normalize(Means, Deviations)",
    "random_affine(Deviation)",
    "random_rotation(Degrees)",
    "random_shift(Pixels)",
    "random_flip",
];
pub const MAX_SIZE: i64 = 1 << 24;
const MAX_WINDOW: i64 = 256;
const MAX_NESTING: usize = 64;
const MAX_LAYERS: usize = 2000;

pub struct LayerReader<'a, 'p> {
    pub networks: &'a Networks,
    pub grounder: &'a mut Grounder<'p>,
    /// How many networks and rules enclose the present layer.
    pub nesting: usize,
    /// The layers read so far, as text.
    pub description: Vec<String>,
    pub earlier: Earlier,
    /// That of the network being read.
    pub name: &'a str,
    /// That of the file which declares it.
    pub folder: &'a std::path::Path,
}

impl LayerReader<'_, '_> {
    fn wrong(&self, term: Term, hint: impl Into<String>) -> Fault {
        fault(format!("`{}` is not a valid layer", show(&self.grounder.store, term)), hint)
    }

    pub(super) fn number(&self, term: Term, range: std::ops::RangeInclusive<i64>) -> Result<usize> {
        match arithmetic::constant(&self.grounder.store, term)? {
            Number::Int(value) if range.contains(&value) => Ok(value as usize),
            other => Err(fault(
                format!("a layer cannot have the size {other}"),
                format!("give a whole number from {} to {}", range.start(), range.end()),
            )),
        }
    }

    pub(super) fn list(&self, term: Term) -> Result<Vec<Term>> {
        let items = self.grounder.store.as_list(term).filter(|items| !items.is_empty());
        items.ok_or_else(|| {
            fault(
                format!("expected a list, found {}", show(&self.grounder.store, term)),
                "write its items in square brackets",
            )
        })
    }

    /// `Size`, and then `stride(S)` and `padding(P)` in any order.
    fn window(&self, args: &[Term], is_pooling: bool) -> Result<Window> {
        let size = self.number(args[0], 1..=MAX_WINDOW)?;
        let mut window = Window { size, stride: if is_pooling { size } else { 1 }, padding: 0 };
        for &option in &args[1..] {
            match self.grounder.store.parts(option) {
                Some(("stride", &[stride])) => window.stride = self.number(stride, 1..=MAX_WINDOW)?,
                Some(("padding", &[padding])) if !is_pooling => {
                    window.padding = self.number(padding, 0..=MAX_WINDOW)?
                }
                _ => {
                    let hint = "write conv(Channels, Size, stride(S), padding(P)) or max_pool(Size, stride(S))";
                    return Err(fault(
                        format!("`{}` is not an option of this layer", show(&self.grounder.store, option)),
                        hint,
                    ));
                }
            }
        }
        Ok(window)
    }

    /// The items of a list or of a range.
    pub(super) fn items(&self, values: Term) -> Result<Vec<Term>> {
        let Some((Symbol::RANGE, &[low, high])) = self.grounder.store.callable(values) else {
            return self.list(values);
        };
        let low = self.number(low, 0..=MAX_SIZE)?;
        Ok((low..=self.number(high, low as i64..=MAX_SIZE)?).map(Term::index).collect())
    }

    pub(super) fn values(&self, values: Term) -> Result<Vec<Symbol>> {
        self.items(values)?
            .into_iter()
            .map(|item| constant(&self.grounder.store, item).map(|constant| constant.text()))
            .collect()
    }

    pub fn layers(&mut self, term: Term) -> Result<Vec<Layer>> {
        if self.nesting > MAX_NESTING || self.description.len() > MAX_LAYERS {
            let message = format!("a network nests more than {MAX_NESTING} deep, or has more than {MAX_LAYERS} layers");
            return Err(fault(message, "does it contain itself?"));
        }
        self.nesting += 1;
        let layers = match self.grounder.store.as_list(term) {
            Some(items) => {
                items.into_iter().map(|item| self.layers(item)).collect::<Result<Vec<_>>>().map(|lists| lists.concat())
            }
            None => self.layer(term),
        };
        self.nesting -= 1;
        layers
    }

    /// Layers inside another, which the description brackets.
    fn inner(&mut self, term: Term) -> Result<Vec<Layer>> {
        self.description.push("[".to_string());
        let layers = self.layers(term)?;
        self.description.push("]".to_string());
        Ok(layers)
    }

    fn layer(&mut self, term: Term) -> Result<Vec<Layer>> {
        let Some((name, args)) = self.grounder.store.parts(term).filter(|_| term.is_ground()) else {
            return Err(self.wrong(term, suggest("", FORMS)));
        };
        let (args, described) = (args.to_vec(), self.description.len());
        self.description.push(Writer::quoted(&self.grounder.store, self.grounder.world.operators).text(term));
        let layer = match (name, &args[..]) {
            _ if self.networks.is_declared(name, args.len()) => {
                Layer::Named(self.networks.build(self.grounder, term, self.nesting)?)
            }
            (_, []) if let Some(module) = self.networks.modules.iter().find(|own| own.name() == name) => {
                Layer::Module(module.clone())
            }
            ("linear", &[outputs]) => Layer::Linear(self.number(outputs, 1..=MAX_SIZE)?),
            ("conv", &[channels, _, ..]) => Layer::Convolution {
                channels: self.number(channels, 1..=MAX_SIZE)?,
                window: self.window(&args[1..], false)?,
            },
            ("max_pool", [_, ..]) => Layer::Pool(Pooling::Max, self.window(&args, true)?),
            ("avg_pool", [_, ..]) => Layer::Pool(Pooling::Mean, self.window(&args, true)?),
            (_, []) if let Some(activation) = Activation::named(name) => Layer::Activation(activation),
            ("softmax", []) => Layer::Softmax,
            ("flatten", []) => Layer::Flatten,
            ("batch_norm", []) => Layer::BatchNorm,
            ("standardize", &[goal]) => self.standardize(goal, Term::index(1))?,
            ("standardize", &[goal, deviation]) => self.standardize(goal, deviation)?,
            ("membership", &[family, concepts, ref options @ ..]) => self.membership(family, concepts, options)?,
            ("nearest", &[count, concepts, goal]) => self.nearest(count, concepts, goal)?,
            ("dropout", &[rate]) => match arithmetic::constant(&self.grounder.store, rate)?.to_f64() as f32 {
                rate @ 0.0..1.0 => Layer::Dropout(rate),
                _ => return Err(self.wrong(term, "its rate is from 0 up to, but not including, 1")),
            },
            ("reshape", &[shape]) => Layer::Reshape(
                self.list(shape)?.into_iter().map(|side| self.number(side, 1..=MAX_SIZE)).collect::<Result<_>>()?,
            ),
            ("embedding", &[size]) => Layer::Embedding(self.number(size, 1..=MAX_SIZE)?, 1.),
            ("embedding", &[size, deviation]) => Layer::Embedding(
                self.number(size, 1..=MAX_SIZE)?,
                arithmetic::constant(&self.grounder.store, deviation)?.to_f64() as f32,
            ),
            ("gru_cell", &[size]) => Layer::Cell(Recurrence::Gru, self.number(size, 1..=MAX_SIZE)?),
            ("lstm_cell", &[size]) => Layer::Cell(Recurrence::Lstm, self.number(size, 1..=MAX_SIZE)?),
            ("one_hot", &[values]) => Layer::OneHot(self.values(values)?),
            _ if let Some(layer) = self.image_layer(name, &args)? => layer,
            ("pretrained", &[file, key, inner]) => {
                let (Some(file), Some(key)) = (file.as_text(), key.as_text()) else {
                    return Err(self.wrong(term, "write pretrained(\"file.safetensors\", \"name\", Layers)"));
                };
                self.description.pop();
                let (file, layers) = (self.networks.weight_file(self.folder.join(file)), self.layers(inner)?);
                let is_list = layers.len() > 1 || self.grounder.store.as_list(inner).is_some();
                Layer::Pretrained(Start { file, name: key.to_string(), position: is_list.then_some(0) }, layers)
            }
            ("residual", &[inner, shortcut]) => {
                (self.description[described], self.earlier) = (name.to_string(), Earlier::Other);
                Layer::Residual([self.inner(inner)?, self.inner(shortcut)?])
            }
            ("residual" | "each" | "branches" | "frozen", &[inner]) => {
                (self.description[described], self.earlier) = (name.to_string(), Earlier::Other);
                match name {
                    "residual" => Layer::Residual([self.inner(inner)?, Vec::new()]),
                    "frozen" => Layer::Frozen(self.inner(inner)?),
                    "each" => Layer::Each(self.inner(inner)?),
                    _ => Layer::Branches(
                        self.list(inner)?.into_iter().map(|branch| self.inner(branch)).collect::<Result<_>>()?,
                    ),
                }
            }
            _ => {
                self.description.pop();
                let expanded = self.expand(term, name, args)?;
                return self.layers(expanded);
            }
        };
        self.earlier = match (&self.earlier, &layer) {
            (Earlier::Nothing, Layer::Standardize(standard)) => Earlier::Standardized(
                standard.kept(1, Owner { parameters: &self.networks.parameters, network: self.name })?,
            ),
            _ => Earlier::Other,
        };
        Ok(vec![layer])
    }

    /// Calls the layer as a goal, with one more argument for the layers that it stands for.
    fn expand(&mut self, term: Term, name: &str, mut args: Vec<Term>) -> Result<Term> {
        args.push(Term::slot(0));
        if self.grounder.world.database.find(Module::USER, Symbol::new(name), args.len()).is_none() {
            let stem = |form: &&'static str| form.split('(').next().unwrap_or_default();
            let meant = crate::diagnostic::closest(name, FORMS.iter().map(stem))
                .and_then(|meant| FORMS.iter().find(|form| stem(form) == meant));
            return Err(
                self.wrong(term, meant.map_or_else(|| suggest("", FORMS), |form| format!("did you mean `{form}`?")))
            );
        }
        let goal = self.grounder.store.build(name, &args);
        match self.grounder.solve(goal)?.iter().next() {
            Some((&[layers], Truth::TRUE)) => Ok(layers),
            _ => Err(self.wrong(term, format!("{name}/{} gives no layers for these arguments", args.len()))),
        }
    }
}
