-- A site's two tables, with made-up rows. Only some columns are meant to be searched.
CREATE TABLE groups (
    id          bigint PRIMARY KEY,
    name        text NOT NULL,
    description text NOT NULL,
    invite_code text,
    updated_at  timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE news (
    id           bigint PRIMARY KEY,
    title        text NOT NULL,
    body         text NOT NULL,
    views        bigint NOT NULL DEFAULT 0,
    withdrawn_at timestamptz,
    updated_at   timestamptz NOT NULL DEFAULT now()
);

CREATE INDEX ON groups (updated_at, id);
CREATE INDEX ON news (updated_at, id);

CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$;
CREATE TRIGGER touch BEFORE UPDATE ON groups FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TRIGGER touch BEFORE UPDATE ON news FOR EACH ROW EXECUTE FUNCTION touch();

INSERT INTO groups (id, name, description, invite_code) VALUES
    (1, 'Astronomy Circle', 'Telescopes and clear nights on the hill.', 'k7q2'),
    (2, 'Bicycle Workshop', 'We mend flat tyres and rusty chains together.', 'm3x9'),
    (3, 'Photography Walks', 'A slow walk with cameras every Sunday.', 'p8d4'),
    (4, 'Allotment Growers', 'Seeds, compost and the #harvest rota.', 'w5n1');

INSERT INTO news (id, title, body) VALUES
    (1, 'Comet visible this week', 'The astronomy evening moves to Friday. #stargazing'),
    (2, 'New bridge opens', 'It has a wide lane for anyone on a bicycle.'),
    (3, '#Harvest fair on Saturday', 'Bring jam, pies and pumpkins to the square.'),
    (4, 'Rain delays the harvest', 'Farmers expect to start a week late.'),
    (5, 'Library shows old streets', 'Each photograph in the exhibition is a century old.');
