#pragma once

namespace plumb {

/// The most memory that this process has had resident, in MiB.
double peak_rss_mb();
/// Starts that anew from what is resident now, where the system allows it.
void forget_peak_rss();

}  // namespace plumb
