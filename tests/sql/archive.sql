-- aisle.archive on one server.
\ir ../archive/helpers.sql
\ir ../archive/cases.sql
