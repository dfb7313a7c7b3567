/*
 * compat.h
 *    Gives PostgreSQL 15 the names of later versions.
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

#define relation_set_new_filelocator relation_set_new_filenode
#define TU_None false
#define TU_All true
#define RelFileLocatorEquals RelFileNodeEquals
#define RELATION_LOCATOR(relation) ((relation)->rd_node)
#define SMGR_LOCATOR(smgr) ((smgr)->smgr_rnode)
#endif

#if PG_VERSION_NUM < 170000
#define AmAutoVacuumWorkerProcess IsAutoVacuumWorkerProcess
#define Anum_pg_collation_colllocale Anum_pg_collation_colliculocale
#define Anum_pg_database_datlocale Anum_pg_database_daticulocale
#define TransamVariables ShmemVariableCache
#endif
