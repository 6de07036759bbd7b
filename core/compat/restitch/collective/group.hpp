#pragma once

#include "restitch/planner/collective/group.hpp"
