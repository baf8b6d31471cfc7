CREATE TABLE orders (
    tenant VARCHAR(63) NOT NULL,
    id VARCHAR(253) NOT NULL,
    version BIGINT NOT NULL,
    created TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP,
    deleted TIMESTAMP NULL,
    customer VARCHAR(200),
    total BIGINT,
    shipped BIGINT,
    tier VARCHAR(63),
    labels TEXT,
    note TEXT,
    annotations TEXT,
    finalizers TEXT,
    owners TEXT,
    PRIMARY KEY (tenant, id)
);
CREATE TABLE tombstones (tenant VARCHAR(63), id VARCHAR(253), version BIGINT);
