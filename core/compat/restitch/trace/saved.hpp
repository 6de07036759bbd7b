#pragma once

#include "restitch/saved/saved.hpp"
