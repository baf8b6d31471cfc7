CREATE SEQUENCE versions;
CREATE FUNCTION next_version() RETURNS BIGINT RETURN nextval('versions');
CREATE FUNCTION bury() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tombstones VALUES (OLD.tenant, OLD.id, next_version());
    RETURN NULL;
END $$;
CREATE TRIGGER bury AFTER DELETE ON orders FOR EACH ROW EXECUTE FUNCTION bury();
