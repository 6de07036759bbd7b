#pragma once

#include "restitch/planner/collective/spread.hpp"
