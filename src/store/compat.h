/*
 * compat.h
 *    Gives PostgreSQL 15 the names of later versions, for what the store uses.
 */
#pragma once

#include "postgres.h"

#include "catalog/storage.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"

#define RELATION_LOCATOR(relation) ((relation)->rd_locator)
#define SMGR_LOCATOR(smgr) ((smgr)->smgr_rlocator)
#else
typedef RelFileNode RelFileLocator;
typedef bool TU_UpdateIndexes;

#define TU_None false
#define TU_All true
#define RelFileLocatorEquals RelFileNodeEquals
#define RELATION_LOCATOR(relation) ((relation)->rd_node)
#define SMGR_LOCATOR(smgr) ((smgr)->smgr_rnode)
#endif
