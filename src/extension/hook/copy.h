/*
 * copy.h
 *    Takes the utility statements that Aisle runs itself, and passes on the rest.
 */
#pragma once

void utility_hook_init(void);
