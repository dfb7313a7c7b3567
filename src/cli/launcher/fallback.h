/*
 * fallback.h
 *    The standbys of local nodes.
 *
 * A node then has two directories, its twins, which change roles at each promotion.  The controller's record
 * says which is the primary.  The other is replaced only by a whole copy of a primary that is running.
 */
#pragma once

#include "cli/launcher/steps.h"

void fallback_enable(const Warehouse *controller);
bool fallback_is_enabled(const Warehouse *controller);

/*
 * Making standbys can take hours, so it goes on under this lock, and not the warehouse's, which every command
 * needs.  Close the descriptor to unlock.  A start or stop of nodes first awaits whoever holds it.
 */
int standbys_lock(const Warehouse *controller);
void standbys_await(const Warehouse *controller);

/* As the controller has it. */
Twin recorded_primary(const Server *controller, int number);

/* As the directories show, for when the controller may be down. */
Twin apparent_primary(const Warehouse *controller, int number);

bool twin_has_data(const Warehouse *controller, int number, Twin twin);
bool twin_is_standby(const Warehouse *controller, int number, Twin twin);

/* What is common to the starts of a warehouse's nodes and standbys. */
typedef struct GridStart {
    const Launch *controller;
    const Server *server; /* the controller's */
    const Setting *settings;
    size_t setting_count;
} GridStart;

/* Creates the directory if need be, and locks it.  Returns the state of the server there. */
ServerState open_twin(const GridStart *grid, int number, Twin twin, Launch *launch);

/* Starts the standby if there is one, which needs no primary, so that a lost node can be replaced. */
void standby_resume(const GridStart *grid, int number, Twin twin);

/* Builds it anew if it is missing, an old primary, or beyond catching up.  Returns once it is synchronous. */
void standby_provide(const GridStart *grid, int number);
