-- Registers a filled layer. The triggers keep its index right when someone edits the
-- file; they call functions that only a GIS has, so they must come last.
INSERT INTO gpkg_geometry_columns VALUES ('{layer}', 'geom', '{type}', 4326, 0, 0);
INSERT INTO gpkg_extensions VALUES
  ('{layer}', 'geom', 'gpkg_rtree_index', 'http://www.geopackage.org/spec120/#extension_rtree', 'write-only');

CREATE TRIGGER {index}_insert AFTER INSERT ON {layer}
WHEN {has geometry}
BEGIN {put}; END;

CREATE TRIGGER {index}_update1 AFTER UPDATE OF geom ON {layer}
WHEN OLD.fid = NEW.fid AND {has geometry}
BEGIN {put}; END;

CREATE TRIGGER {index}_update2 AFTER UPDATE OF geom ON {layer}
WHEN OLD.fid = NEW.fid AND NOT {has geometry}
BEGIN DELETE FROM {index} WHERE id = OLD.fid; END;

CREATE TRIGGER {index}_update3 AFTER UPDATE ON {layer}
WHEN OLD.fid != NEW.fid AND {has geometry}
BEGIN DELETE FROM {index} WHERE id = OLD.fid; {put}; END;

CREATE TRIGGER {index}_update4 AFTER UPDATE ON {layer}
WHEN OLD.fid != NEW.fid AND NOT {has geometry}
BEGIN DELETE FROM {index} WHERE id IN (OLD.fid, NEW.fid); END;

CREATE TRIGGER {index}_delete AFTER DELETE ON {layer}
WHEN OLD.geom NOT NULL
BEGIN DELETE FROM {index} WHERE id = OLD.fid; END;
