/*
 * options.h
 *    Aisle's options in WITH, SET and RESET.
 */
#pragma once

void option_statements_init(void);
