#pragma once

#include "restitch/scenario/sections.hpp"
#include "restitch/tensor/collective.hpp"
