//! What pools ask of the allocator. A binary of its own, since the allocator is global.

mod allocations;
mod footprint;
mod instances;
mod meter;
