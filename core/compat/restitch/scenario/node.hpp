#pragma once

#include "restitch/document/node.hpp"
