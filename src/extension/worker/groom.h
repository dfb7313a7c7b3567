/*
 * groom.h
 *    Grooming that nobody asked for.
 */
#pragma once

/* Defines grooming's settings, and registers the launcher. */
void groom_worker_init(void);
