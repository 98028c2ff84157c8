//! Sharing equal values.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashSet;

/// One shared copy of each distinct value.
#[derive(Debug)]
pub(crate) struct Interner<T: ?Sized>(FxHashSet<Arc<T>>);

impl<T: ?Sized> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(FxHashSet::default())
    }
}

impl<T: ?Sized + Hash + Eq> Interner<T> {
    fn share_with<V: Borrow<T>>(&mut self, value: V, own: impl FnOnce(V) -> Arc<T>) -> Arc<T> {
        if let Some(known) = self.0.get(value.borrow()) {
            return known.clone();
        }
        let shared = own(value);
        self.0.insert(shared.clone());
        shared
    }

    pub fn sweep(&mut self) {
        self.0.retain(|shared| Arc::strong_count(shared) > 1);
        self.0.shrink_to(2 * self.0.len());
    }
}

impl<T: Clone + Hash + Eq> Interner<T> {
    pub fn share(&mut self, value: T) -> Arc<T> {
        self.share_with(value, Arc::new)
    }

    pub fn share_ref(&mut self, value: &T) -> Arc<T> {
        self.share_with(value, |value| Arc::new(value.clone()))
    }
}

impl Interner<str> {
    pub fn share_text(&mut self, text: &str) -> Arc<str> {
        self.share_with(text, Arc::from)
    }
}
