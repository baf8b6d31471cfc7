-- TestMain registers next_version with the driver.
CREATE TRIGGER bury AFTER DELETE ON orders BEGIN
    INSERT INTO tombstones VALUES (OLD.tenant, OLD.id, next_version());
END;
