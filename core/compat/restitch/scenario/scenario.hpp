#pragma once

#include "restitch/problem/scenario.hpp"
