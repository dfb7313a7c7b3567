/*
 * segment_verify.h
 *    Holds a segment's zone maps against its values.
 */
#pragma once

#include "engine/codec/segment.h"
#include "engine/runtime/arena.h"

/* What is wrong, or NULL.  The text tells nothing of the values.  Bytes that cannot be read raise an error.
 */
const char *segment_verify(const Segment *segment, Arena *scratch);
