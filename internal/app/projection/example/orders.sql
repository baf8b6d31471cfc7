PRAGMA journal_mode = WAL;
BEGIN;

CREATE TABLE orders (
    tenant      TEXT NOT NULL,
    id          TEXT NOT NULL,
    customer    TEXT NOT NULL,
    total_cents INTEGER NOT NULL DEFAULT 0,
    phase       TEXT,
    labels      TEXT,
    annotations TEXT,
    finalizers  TEXT,
    created_at  TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    deleted_at  TEXT,
    version     INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, id)
);

-- Every change takes the next number, whoever makes it, so that watches and updates notice it.
CREATE TABLE clock (version INTEGER NOT NULL);
INSERT INTO clock VALUES (0);
CREATE TRIGGER order_added AFTER INSERT ON orders BEGIN
    UPDATE clock SET version = version + 1;
    UPDATE orders SET version = (SELECT version FROM clock) WHERE rowid = NEW.rowid;
END;
CREATE TRIGGER order_changed AFTER UPDATE ON orders WHEN NEW.version = OLD.version BEGIN
    UPDATE clock SET version = version + 1;
    UPDATE orders SET version = (SELECT version FROM clock) WHERE rowid = NEW.rowid;
END;

INSERT INTO orders (tenant, id, customer, total_cents, phase) VALUES
    ('acme', 'order-1001', 'north-depot', 4999, 'Shipped'),
    ('acme', 'order-1002', 'south-depot', 1250, 'Pending'),
    ('globex', 'order-2001', 'harbour-office', 18000, 'Pending');

COMMIT;
