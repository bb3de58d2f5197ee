// The figures that ps derives from what the kernel says, derived and worded as procps 4 does.
#pragma once

#include <ctime>

#include "cli/source/process_row.h"

namespace fastpaths {

// As many digits as the largest pid can have.
size_t pid_width();

std::string user_name(platform::UserId uid);

double cpu_seconds(const Row& row);
double elapsed_seconds(const Row& row);
// Over its life or, if it is metered, the last interval.
std::optional<double> cpu_share(const Row& row);

double memory_share(const Row& row);
time_t start_time(const Row& row);

std::string state_flags(const Row& row);
std::string terminal_name(const Row& row);

}  // namespace fastpaths
