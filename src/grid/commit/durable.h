/*
 * durable.h
 *    Keeps a crash from giving out again the transaction ids that another server has been told of.
 */
#pragma once

/* This transaction's own, if it has one, and those of all that have ended. */
void make_xids_durable(void);
