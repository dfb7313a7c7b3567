/*
 * plans.h
 *    Fits PostgreSQL's own plans to placed tables.
 */
#pragma once

void plans_init(void);
