-- The extension's script is the files of src/extension/sql, joined in name order.
\echo Use "CREATE EXTENSION aisle" to load this file. \quit

GRANT USAGE ON SCHEMA aisle TO PUBLIC;
