/*
 * fold.h
 *    The background processes that fold join indexes, and their settings.
 */
#pragma once

void fold_worker_init(void);
