#pragma once

#include "restitch/planner/collective/nccl.hpp"
