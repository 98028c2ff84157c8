//! The bundled catalogue: EC2's instance types, the zones that offer them, and estimated prices.
//!
//! `hack/catalogue.py` writes the data, and `data/NOTICE` names its sources.
//!
//! ```
//! use mullion_model::{CapacityType, Os, catalogue};
//!
//! let market = catalogue::market("us-east-1", &[])?;
//! let price = market.price("m5.large", Os::Windows, "us-east-1a", CapacityType::OnDemand);
//! assert_eq!(price.map(|price| price.to_string()).as_deref(), Some("0.188"));
//! # Ok::<(), catalogue::CatalogueError>(())
//! ```

mod cpus;
mod licences;
mod region;
#[cfg(test)]
mod tests;
mod types;

use std::sync::Arc;

pub use cpus::{Cores, cores_for, nests_virtualization};
pub use licences::windows_licence;
use region::Region;
pub use region::regions;

use crate::{CapacityType, InstanceType, Listing, Market, Os, Price, PriceSource};

/// The median spot price, in percent of the on-demand price.
const LINUX_SPOT_PERCENT: i64 = 39;
const WINDOWS_SPOT_PERCENT: i64 = 50;

/// A place that the catalogue cannot describe.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CatalogueError {
    /// The region is not among [`regions`].
    #[error(
        "the bundled catalogue has no region `{0}`; give a price list and zones for it, or choose one of {known}",
        known = regions().collect::<Vec<_>>().join(", ")
    )]
    UnknownRegion(String),
    /// The zone's name is not that of a zone of the region.
    #[error("`{zone}` is not a zone of {region}: write one such as {region}a")]
    ForeignZone {
        /// The zone as given.
        zone: String,
        /// The region.
        region: String,
    },
}

/// One row of a price list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedPrice {
    /// The type's name.
    pub instance_type: String,
    /// The operating system that the price includes.
    pub os: Os,
    /// On demand or spot.
    pub capacity_type: CapacityType,
    /// The price, in every zone.
    pub price: Price,
}

/// Every instance type that can be a node, sorted by name, whether or not it has a price.
pub fn instance_types() -> Vec<InstanceType> {
    types::all().map(|row| row.instance_type).collect()
}

/// What a region sells in these zones, at estimated prices. No zones means all of them; `a` means zone `a`.
pub fn market(region: &str, zones: &[String]) -> Result<Market, CatalogueError> {
    let region = Region::bundled(region, zones)?;
    let listings = types::all().zip(region.cells()).map(|(row, cell)| {
        let offerings = |price: Option<Price>, spot_percent: i64| {
            let spot = price.filter(|_| row.spot).map(|price| Price::from_micros(price.micros() * spot_percent / 100));
            region.offerings(cell.zones, [price, spot])
        };
        let windows = cell.linux_price.zip(row.windows_licence).map(|(linux, licence)| linux + licence);
        let (linux, windows) =
            (offerings(cell.linux_price, LINUX_SPOT_PERCENT), offerings(windows, WINDOWS_SPOT_PERCENT));
        Listing { instance_type: Arc::new(row.instance_type), linux, windows }
    });
    let listings = listings.collect();
    let as_of = include_str!("data/priced.txt").trim().to_owned();
    Ok(region.into_market(listings, PriceSource::Estimated { as_of }))
}

/// As [`market`], but selling just what `prices` lists. Of two rows for one thing, the later counts.
///
/// The list knows better than the catalogue what is on sale. So a listed type is offered in every zone that is named,
/// and with named zones the region need not be a bundled one. A type that the catalogue lacks has no listing.
pub fn market_with_prices(region: &str, zones: &[String], prices: &[ListedPrice]) -> Result<Market, CatalogueError> {
    let region = if zones.is_empty() { Region::bundled(region, zones) } else { Region::any(region, zones) }?;
    let types: Vec<_> = types::all().map(|row| Arc::new(row.instance_type)).collect();
    let mut table = vec![[[None; 2]; 2]; types.len()];
    for rows in prices.chunk_by(|a, b| a.instance_type == b.instance_type) {
        if let Ok(index) = types.binary_search_by(|known| known.name.cmp(&rows[0].instance_type)) {
            rows.iter().for_each(|row| table[index][row.os as usize][row.capacity_type as usize] = Some(row.price));
        }
    }
    let listings = types.into_iter().zip(table).zip(region.cells()).map(|((instance_type, prices), cell)| {
        let sold_in = if zones.is_empty() && cell.zones != 0 { cell.zones } else { u32::MAX };
        let [linux, windows] = prices.map(|prices| region.offerings(sold_in, prices));
        Listing { instance_type, linux, windows }
    });
    let listings = listings.collect();
    Ok(region.into_market(listings, PriceSource::Given))
}
