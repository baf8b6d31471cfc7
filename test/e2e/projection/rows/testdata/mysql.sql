-- These versions are too large for a float64 to tell apart.
CREATE FUNCTION next_version() RETURNS BIGINT NO SQL RETURN UUID_SHORT();
CREATE TRIGGER bury AFTER DELETE ON orders FOR EACH ROW INSERT INTO tombstones VALUES (OLD.tenant, OLD.id, next_version());
