-- PostgreSQL. Triggers move the version and tell the server, so a change made in SQL is seen like any other.
CREATE SEQUENCE order_versions;
CREATE TABLE orders (
    tenant      text NOT NULL,
    id          text NOT NULL,
    customer    text NOT NULL,
    total_cents bigint NOT NULL DEFAULT 0,
    phase       text,
    labels      jsonb,
    annotations jsonb,
    finalizers  jsonb,
    created_at  timestamptz NOT NULL DEFAULT now(),
    deleted_at  timestamptz,
    version     bigint NOT NULL UNIQUE,
    PRIMARY KEY (id, tenant)
);
-- Delete old tombstones from time to time.
CREATE TABLE order_tombstones (tenant text NOT NULL, id text NOT NULL, version bigint PRIMARY KEY);

CREATE FUNCTION order_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NOTIFY orders;
    IF TG_OP = 'DELETE' THEN
        INSERT INTO order_tombstones VALUES (OLD.tenant, OLD.id, nextval('order_versions'));
        RETURN OLD;
    END IF;
    NEW.version := nextval('order_versions');
    RETURN NEW;
END $$;
CREATE TRIGGER order_changed BEFORE INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION order_changed();

INSERT INTO orders (tenant, id, customer, total_cents) VALUES ('acme', 'order-1001', 'north-depot', 4999);
