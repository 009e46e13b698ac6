#pragma once

#include "hutch/build.hpp"
#include "hutch/config.hpp"
#include "hutch/desktop.hpp"
#include "hutch/error.hpp"
#include "hutch/factory.hpp"
#include "hutch/images.hpp"
#include "hutch/interrupt.hpp"
#include "hutch/process.hpp"
#include "hutch/result.hpp"
#include "hutch/sandbox.hpp"
#include "hutch/sessions.hpp"
