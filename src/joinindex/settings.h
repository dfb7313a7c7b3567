/*
 * settings.h
 *    The variable behind aisle.use_join_indexes.
 */
#pragma once

#include <stdbool.h>

extern bool aisle_use_join_indexes;
