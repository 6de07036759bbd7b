#pragma once

#include "restitch/planner/collective/algorithms.hpp"
