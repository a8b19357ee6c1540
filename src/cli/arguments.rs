//! The command line.

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use lgc::{Kernels, Options, Task};
use std::path::PathBuf;
use std::time::Duration;

/// One Prolog-like language for neurosymbolic AI. `lgc list` names programs to try.
#[derive(Parser)]
#[command(name = "lgc", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program's actions, and answer its queries
    Run(Run),
    /// Ask goals and change a program at a prompt; plain `lgc` does this too
    Repl {
        /// A .lgc or .pl file, or the name of a bundled program
        program: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// Run a grid of params and seeds, here or on a cluster, and analyse the results
    Sweep(Sweep),
    #[command(hide = true)]
    SweepTask { list: PathBuf, number: usize },
    /// Answer one goal, and run no action
    Query {
        /// A .lgc or .pl file, or the name of a bundled program
        program: PathBuf,
        /// Such as 'path(a, X)'
        goal: String,
        #[command(flatten)]
        common: Common,
    },
    /// Show a goal's likeliest proofs, and the facts that sway it, or a theory's worst instances
    Explain {
        /// A .lgc or .pl file, or the name of a bundled program
        program: PathBuf,
        /// Such as 'path(a, c)'
        goal: String,
        /// How many proofs to show, or how many instances of each axiom
        #[arg(long, visible_alias = "instances", value_name = "N", default_value_t = 3)]
        proofs: usize,
        /// Draw the clauses of learned predicates in this SVG file, which is replaced if it exists
        #[arg(long, value_name = "FILE")]
        svg: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// Report the faults and the usual traps in programs, without running them
    Check {
        /// .lgc or .pl files, or names of bundled programs
        #[arg(required = true, value_name = "FILE")]
        programs: Vec<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// Tidy the spaces and the indentation of programs
    Fmt {
        /// Changed in place; with none, standard input is printed
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Change nothing, and fail if a file is not tidy
        #[arg(long, requires = "files")]
        check: bool,
    },
    /// List or fetch named data sets
    Data {
        #[command(subcommand)]
        command: Data,
        /// Use this catalogue, in the form of `lgc data list --json`
        #[arg(long, global = true, value_name = "FILE")]
        catalogue: Option<PathBuf>,
    },
    /// Print a script that completes lgc's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print a program for another tool's files
    #[command(subcommand)]
    Import(Import),
    /// List the bundled programs
    List {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print a bundled program, to copy and edit
    Show {
        /// As `lgc list` gives it
        name: String,
    },
}

#[derive(Args)]
pub struct Run {
    /// A .lgc or .pl file, or the name of a bundled program
    pub program: PathBuf,
    /// Write the model, the results and a report to this folder, and keep checkpoints there
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace earlier results in the --out folder
    #[arg(long, requires = "out")]
    pub overwrite: bool,
    /// Go on from the checkpoints in the --out folder
    #[arg(long, requires = "out")]
    pub resume: bool,
    /// The time between checkpoints
    #[arg(long, requires = "out", value_name = "SECONDS", value_parser = seconds, default_value = "60")]
    pub checkpoint: Duration,
    /// Run `train` blocks although --model is given
    #[arg(long, requires = "model")]
    pub keep_training: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Sweep {
    /// .lgc files, or names of bundled programs
    #[arg(required = true, value_name = "PROGRAM")]
    pub programs: Vec<PathBuf>,
    /// Try each of these values of a param
    #[arg(long, value_name = "NAME=A,B,C", value_parser = super::sweep::grid::axis)]
    pub grid: Vec<super::sweep::grid::Axis>,
    /// Give a param one value for all runs
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Run each configuration with the seeds 0 to N - 1
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub seeds: u32,
    /// Run only this many configurations, drawn at random
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub sample: Option<u32>,
    /// The folder of results; running again does only what it lacks
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The block, on validation data, whose metrics choose [default: validation, valid or dev]
    #[arg(long, value_name = "BLOCK")]
    pub select: Option<String>,
    /// Run the failed runs again
    #[arg(long)]
    pub retry_failed: bool,
    /// As for `lgc run`
    #[arg(long, value_name = "S")]
    pub semantics: Option<String>,
    /// Where tensors are computed
    #[arg(long, value_name = "D", default_value = "cpu")]
    pub device: Device,
    /// Where the runs are done
    #[arg(long, default_value = "local")]
    pub on: Scheduler,
    /// The most runs at a time [default: one for each core, or the scheduler's choice]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// The threads of each run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: u16,
    /// The most runs in a job array [default: the scheduler's limit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub array_limit: Option<u32>,
    /// Passed on to sbatch or qsub
    #[arg(last = true, value_name = "SCHEDULER OPTIONS")]
    pub scheduler_options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Scheduler {
    /// This machine's cores
    Local,
    /// Job arrays, by sbatch
    Slurm,
    /// Grid Engine's job arrays, by qsub
    Sge,
}

#[derive(Subcommand)]
pub enum Data {
    /// Show each data set's credit, licence and address
    List {
        /// Print the catalogue, with each file's address and checksum
        #[arg(long)]
        json: bool,
    },
    /// Download data sets into $LGC_DATA, or else into the user's cache folder
    Fetch {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum Import {
    /// A section of a configuration of "LTN in conceptual spaces", with its concepts, features and rules
    Ltn {
        /// The .cfg file
        config: PathBuf,
        /// The section's name, without its brackets
        section: String,
    },
    /// Aleph's, Progol's or Popper's modes, background and examples, as a CRM
    Aleph {
        /// Such as trains.b, trains.f and trains.n
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// BoostSRL's folders of examples and facts, with their modes and advice
    Boostsrl {
        /// The folder of train_pos.txt, train_neg.txt, train_facts.txt and train_bk.txt
        #[arg(long, value_name = "DIR")]
        train: PathBuf,
        /// A like folder to score the model on
        #[arg(long, value_name = "DIR")]
        test: Option<PathBuf>,
        /// The predicate to learn, or several with commas between
        #[arg(long, value_name = "NAME", required = true, value_delimiter = ',')]
        target: Vec<String>,
        /// Modes and rules, beside those that the training folder has
        #[arg(long, value_name = "FILE")]
        modes: Option<PathBuf>,
        /// Advice, in groups of three lines
        #[arg(long, value_name = "FILE")]
        advice: Option<PathBuf>,
        /// The advice's share of the loss, from 0 to 1 [default: 0.5]
        #[arg(long, value_name = "W", requires = "advice")]
        advice_weight: Option<f64>,
        /// How many trees to grow [default: 10]
        #[arg(long, value_name = "N")]
        trees: Option<usize>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Device {
    Cpu,
    Cuda,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum TaskName {
    /// The probability of each query
    Prob,
    /// The likeliest world
    Mpe,
    /// The likeliest values of the queries together
    Map,
    /// The decisions with the highest expected utility
    Dt,
    /// Worlds drawn given the evidence
    Sample,
    /// Learn probabilities from the examples in --evidence
    Lfi,
}

#[derive(Args)]
pub struct Common {
    /// Give a param a value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The seed of every random number [default: the model's, or else 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Load the weights that --out wrote to this folder
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Add this goal's facts for the queries, as `given` does for an action
    #[arg(long, value_name = "GOAL")]
    given: Vec<String>,
    /// exact, viterbi, 'top_k(K)', 'top_values(K)', 'sample(N)' or 'fuzzy(LOGIC)' [default: the program's, or else exact]
    #[arg(long, value_name = "S")]
    semantics: Option<String>,
    /// What to ask about the queries
    #[arg(long, value_name = "T", default_value = "prob")]
    task: TaskName,
    /// The examples for --task lfi
    #[arg(long, value_name = "FILE", required_if_eq("task", "lfi"))]
    evidence: Option<PathBuf>,
    /// How many worlds --task sample draws [default: 1]
    #[arg(long, short = 'N', value_name = "N")]
    samples: Option<usize>,
    /// Print the results as one JSON object
    #[arg(long)]
    pub json: bool,
    /// It never changes a result [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where tensors are computed
    #[arg(long, value_name = "D", default_value = "cpu")]
    device: Device,
    /// Use ordinary candle operations instead of the fused kernels
    #[arg(long)]
    plain: bool,
    /// The time limit for grounding or compiling one query [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    max_time: Option<Duration>,
    /// The memory limit for grounding or compiling [default: 3000]
    #[arg(long, value_name = "MB", value_parser = clap::value_parser!(u32).range(1..=16_000), help_heading = "Limits")]
    max_memory: Option<u32>,
    /// The limit on nested calls [default: 5000000]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_depth: Option<usize>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_string(), value.to_string()))
        .ok_or("write it as NAME=VALUE")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or("give a number of seconds")
}

impl Common {
    /// Exits, as for any wrong call, if an option does not go with the task.
    fn task(&self) -> Task {
        match (self.task, self.evidence.clone(), self.samples) {
            (TaskName::Prob, None, None) => Task::Probability,
            (TaskName::Mpe, None, None) => Task::LikeliestWorld,
            (TaskName::Map, None, None) => Task::LikeliestQueries,
            (TaskName::Dt, None, None) => Task::Decide,
            (TaskName::Sample, None, samples) => Task::Sample(samples.unwrap_or(1)),
            (TaskName::Lfi, Some(evidence), None) => Task::Learn(evidence),
            _ => Arguments::command()
                .error(ErrorKind::ArgumentConflict, "--evidence is for --task lfi, and --samples for --task sample")
                .exit(),
        }
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.params.clone_from(&self.set);
        (options.task, options.semantics) = (self.task(), self.semantics.clone());
        options.given.clone_from(&self.given);
        options.model.clone_from(&self.model);
        (options.seed, options.threads) = (self.seed, self.threads.map(usize::from));
        options.kernels = match (self.device, self.plain) {
            (Device::Cuda, _) => Kernels::Cuda,
            (_, true) => Kernels::Plain,
            _ => Kernels::Fused,
        };
        let limits = &mut options.limits;
        limits.time = self.max_time.unwrap_or(limits.time);
        limits.memory = self.max_memory.map_or(limits.memory, |megabytes| (megabytes as usize) << 20);
        limits.depth = self.max_depth.unwrap_or(limits.depth);
        options
    }
}
