//! Tasks that run on other machines.
//!
//! A task and its result are bytes that only the same version of tiepoint understands, and that are never stored.
//! Whoever implements [`Cluster`] only moves them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Context, Error, Result};

/// Tasks under way for each that can run.
const AHEAD: usize = 8;

/// A scheduler, for one job.
pub trait Cluster: Send + Sync {
    /// How many tasks run at once.
    fn slots(&self) -> Result<usize>;

    /// Has a worker perform `task` on the results of the tasks that it `needs`, which were kept.
    fn submit(&self, key: &str, task: &[u8], needs: &[String]) -> Result<()>;

    /// Waits a moment for a result. Once it is given, the workers forget it unless they are to `keep` it.
    fn result(&self, key: &str, keep: bool) -> Result<Option<Vec<u8>>>;
}

/// The bytes of `value`.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value)
        .map_err(|_| Error::InvalidInput("a path that is not UTF-8 cannot be sent to a worker".into()))
}

/// Takes a value from the start of `bytes`.
pub fn decode<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(|_| {
        Error::InvalidInput("a task is damaged; install one version of tiepoint on all machines".into())
    })?;
    *bytes = rest;
    Ok(value)
}

/// For `#[serde(with)]`: a vector of plain data as its bytes.
pub mod plain {
    use bytemuck::Pod;
    use serde::{Deserialize, Deserializer, Serializer};

    /// Writes them.
    pub fn serialize<T: Pod, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(values))
    }

    /// Reads them.
    pub fn deserialize<'a, T: Pod, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<T>, D::Error> {
        <&[u8]>::deserialize(deserializer).map(bytemuck::pod_collect_to_vec::<u8, T>)
    }
}

/// One task.
pub struct Task<W> {
    /// What is to be done.
    pub work: W,
    /// The keys of the results that it takes.
    pub needs: Vec<String>,
    /// The key that its own result stays under, on the workers.
    pub kept_as: Option<String>,
}

impl<W> Task<W> {
    /// That needs nothing, and is not kept.
    pub fn of(work: W) -> Self {
        Self { work, needs: Vec::new(), kept_as: None }
    }
}

/// A cluster, and what goes before each of some tasks to tell a worker their kind and their files.
#[derive(Clone)]
pub struct Remote {
    cluster: Arc<dyn Cluster>,
    head: Vec<u8>,
}

impl Remote {
    /// For tasks that start with `head`.
    pub fn new(cluster: Arc<dyn Cluster>, head: &impl Serialize) -> Result<Self> {
        Ok(Self { cluster, head: encode(head)? })
    }

    /// How many tasks run at once.
    pub fn slots(&self) -> Result<usize> {
        Ok(self.cluster.slots()?.max(1))
    }

    /// Runs `tasks` as the stage `stage`, and gives `take` each result with its task's number, in their order.
    pub fn run<W: Serialize, T: DeserializeOwned>(
        &self,
        context: &Context,
        stage: &'static str,
        mut tasks: impl ExactSizeIterator<Item = Result<Task<W>>>,
        mut take: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        static NUMBER: AtomicUsize = AtomicUsize::new(0);
        let (total, window, mut waiting) = (tasks.len(), AHEAD * self.slots()?, VecDeque::new());
        for done in 0..total {
            for task in tasks.by_ref().take(window - waiting.len()) {
                let Task { work, needs, kept_as } = task?;
                let keep = kept_as.is_some();
                let key =
                    kept_as.unwrap_or_else(|| format!("{stage}-{}", NUMBER.fetch_add(1, Ordering::Relaxed)));
                self.cluster.submit(&key, &[&self.head[..], &encode(&work)?].concat(), &needs)?;
                waiting.push_back((key, keep));
            }
            let (key, keep) = waiting.pop_front().expect("the tasks are as many as they say");
            let result = loop {
                context.step(stage, done, total)?;
                if let Some(result) = self.cluster.result(&key, keep)? {
                    break result;
                }
            };
            take(done, decode(&mut &result[..])?)?;
        }
        Ok(())
    }

    /// The results of `tasks`, in their order.
    pub fn collect<W: Serialize, T: DeserializeOwned>(
        &self,
        context: &Context,
        stage: &'static str,
        tasks: impl ExactSizeIterator<Item = Task<W>>,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        let take = |_, result| {
            results.push(result);
            Ok(())
        };
        self.run(context, stage, tasks.map(Ok), take).map(|()| results)
    }
}
