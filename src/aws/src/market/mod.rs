//! What the region sells, and for how much.

mod assemble;
mod currency;
mod on_demand;
mod sheet;
mod spot;
mod types;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mullion_model::Market;
use mullion_reconcile::cloud::{CloudError, PricedMarket};

use self::currency::Currency;
use self::on_demand::OnDemandPrices;
pub use self::sheet::price_sheet;
use self::spot::SpotPrices;
use self::types::Stock;
use crate::AwsSettings;
use crate::cache::Cache;
use crate::sdk::Sdk;

/// How much longer than spot prices the slowly changing facts are kept.
const SLOWER: u32 = 12;

/// Prices, or why there are none.
type Fetched<T> = Result<Arc<T>, String>;

pub(crate) struct Markets {
    stock: Cache<(), Arc<Stock>>,
    on_demand: Cache<(), Fetched<OnDemandPrices>>,
    spot: Cache<(), Fetched<SpotPrices>>,
    latest: Mutex<Option<Assembled>>,
    isolated: bool,
    yuan_per_dollar: f64,
}

/// A market, and what it was made from.
struct Assembled {
    stock: Arc<Stock>,
    on_demand: Fetched<OnDemandPrices>,
    spot: Fetched<SpotPrices>,
    market: Arc<PricedMarket>,
}

impl Markets {
    pub fn new(settings: &AwsSettings) -> Self {
        let (ttl, retry) = (settings.price_ttl, settings.discovery_ttl);
        Self {
            stock: Cache::new(ttl * SLOWER, |_| true),
            on_demand: Cache::with_lifetimes(ttl * SLOWER, retry, Result::is_ok),
            spot: Cache::with_lifetimes(ttl, retry, Result::is_ok),
            latest: Mutex::default(),
            isolated: settings.isolated_vpc,
            yuan_per_dollar: settings.yuan_per_dollar,
        }
    }

    pub async fn get(&self, sdk: &Sdk, region: &str) -> Result<Arc<PricedMarket>, CloudError> {
        let currency = Currency::of(region, self.yuan_per_dollar);
        let on_demand = async {
            if self.isolated {
                return Ok(Err("--isolated-vpc is set".to_owned()));
            }
            Ok(fetched(on_demand::fetch(sdk, region, currency).await))
        };
        let spot = async { Ok(fetched(spot::fetch(sdk, currency).await)) };
        let (stock, mut on_demand, mut spot) = futures::try_join!(
            self.stock.get((), types::fetch(sdk)),
            self.on_demand.get((), on_demand),
            self.spot.get((), spot)
        )?;
        let mut latest = self.lock();
        if let Some(last) = &*latest {
            // Yesterday's real prices are better than estimates.
            on_demand = on_demand.or_else(|_| last.on_demand.clone());
            spot = spot.or_else(|_| last.spot.clone());
            if Arc::ptr_eq(&stock, &last.stock) && same(&on_demand, &last.on_demand) && same(&spot, &last.spot) {
                return Ok(Arc::clone(&last.market));
            }
        }
        let market = Arc::new(PricedMarket {
            market: Arc::new(assemble::assemble(region, &stock, on_demand.as_deref().ok(), spot.as_deref().ok())),
            estimated_because: on_demand.as_ref().err().or(spot.as_ref().err()).cloned(),
        });
        *latest = Some(Assembled { stock, on_demand, spot, market: Arc::clone(&market) });
        Ok(market)
    }

    /// The last market that was read, however old. A launch never waits for a new one.
    pub fn latest(&self) -> Option<Arc<Market>> {
        self.lock().as_ref().map(|latest| Arc::clone(&latest.market.market))
    }

    fn lock(&self) -> MutexGuard<'_, Option<Assembled>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn fetched<T>(result: Result<T, CloudError>) -> Fetched<T> {
    result.map(Arc::new).map_err(|error| {
        tracing::warn!(%error, "could not read prices");
        error.to_string()
    })
}

fn same<T>(a: &Fetched<T>, b: &Fetched<T>) -> bool {
    a.as_ref().ok().map(Arc::as_ptr) == b.as_ref().ok().map(Arc::as_ptr)
}
