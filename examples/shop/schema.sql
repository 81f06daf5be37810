CREATE TABLE brands (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE products (id int PRIMARY KEY, title text NOT NULL, brand_id int);
CREATE TABLE variants (id int PRIMARY KEY, product_id int NOT NULL, price numeric(8, 2) NOT NULL);
CREATE TABLE stock (variant_id int PRIMARY KEY, quantity int NOT NULL);
CREATE TABLE tags (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE product_tags (product_id int, tag_id int, PRIMARY KEY (product_id, tag_id));

-- For the statement, and for the queries in `depends`.
CREATE INDEX ON products (brand_id);
CREATE INDEX ON variants (product_id);
CREATE INDEX ON product_tags (tag_id);

-- `escrow check --connect` prints these.
ALTER TABLE variants REPLICA IDENTITY FULL;
CREATE PUBLICATION escrow_products FOR TABLE brands, products, variants, stock, tags, product_tags;
