CREATE SEQUENCE versions;

CREATE TABLE orders (
  tenant      text NOT NULL,
  id          text NOT NULL,
  customer    text,
  replicas    bigint,
  items       jsonb,
  phase       text,
  author      text,
  labels      jsonb,
  annotations jsonb,
  finalizers  jsonb,
  owners      jsonb,
  created_at  timestamptz NOT NULL DEFAULT now(),
  deleted_at  timestamptz,
  version     bigint NOT NULL DEFAULT nextval('versions'),
  PRIMARY KEY (tenant, id)
);
CREATE INDEX ON orders (version);

CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.version := nextval('versions');
  PERFORM pg_notify('orders', '');
  RETURN NEW;
END $$;
CREATE TRIGGER stamp BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION stamp();
