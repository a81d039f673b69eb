#pragma once

namespace plumb {

/// The most memory that this process has had resident, in MiB.
double peak_rss_mb();

}  // namespace plumb
