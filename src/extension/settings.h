/*
 * settings.h
 *    Declares Aisle's settings to the server.
 */
#pragma once

void settings_init(void);
