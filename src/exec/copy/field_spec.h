/*
 * field_spec.h
 *    The allow-list of types whose text the engine parses, in loads and in casts.
 */
#pragma once

#include "postgres.h"

#include "engine/text/field.h"

/* For a type that is no domain, under the session's settings.  It has no zone spans, and its kind is not set.
 */
FieldSpec field_spec_of(Oid type, int32 typmod);

/* Finds the session's offsets from UTC. */
void field_spec_learn_time_zone(FieldSpec *spec);
