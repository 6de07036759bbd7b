#pragma once

#include "restitch/planner/collective/exchange.hpp"
