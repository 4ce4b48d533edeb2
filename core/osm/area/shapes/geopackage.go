package shapes

import (
	"bytes"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/mattn/go-sqlite3"

	"freshet/core/fault"
	"freshet/core/osm/area/crs"
)

// geoPackageTimeout ends the reading of a file that makes SQLite compute without end.
const geoPackageTimeout = 30 * time.Second

// geoPackage is an untrusted database. SQLite works on a copy in memory, and may only
// read ordinary tables there, so none of the file's views and triggers is run.
type geoPackage struct {
	*reader
	conn   *sqlx.Conn
	tables map[string]bool // the ordinary ones, in lower case
}

// layer is a table of features.
type layer struct {
	Table, Column string
	Organization  sql.NullString
	Code          sql.NullInt64
	Definition    sql.NullString
}

func (r *reader) geoPackage(data []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), geoPackageTimeout)
	defer cancel()
	err := r.openGeoPackage(ctx, data)
	if err != nil && fault.CodeOf(err) != fault.Invalid {
		return invalid("the GeoPackage cannot be read: %.200s", err)
	}
	return err
}

func (r *reader) openGeoPackage(ctx context.Context, data []byte) error {
	db, err := sqlx.Open("sqlite3", ":memory:")
	if err != nil {
		return err
	}
	defer db.Close()
	g := geoPackage{reader: r}
	if g.conn, err = db.Connx(ctx); err != nil {
		return err
	}
	defer g.conn.Close()
	if err := g.conn.Raw(func(conn any) error { return load(conn.(*sqlite3.SQLiteConn), data) }); err != nil {
		return err
	}
	if err := g.findTables(ctx); err != nil {
		return err
	}
	return g.layers(ctx)
}

func load(conn *sqlite3.SQLiteConn, data []byte) error {
	if _, err := conn.Exec("PRAGMA trusted_schema = off; PRAGMA cell_size_check = on; PRAGMA query_only = on", nil); err != nil {
		return err
	}
	if data = bytes.Clone(data); len(data) > 19 {
		data[18], data[19] = 1, 1 // QGIS leaves files in WAL mode, which a database in memory cannot be in
	}
	if err := conn.Deserialize(data, "main"); err != nil {
		return err
	}
	conn.SetLimit(sqlite3.SQLITE_LIMIT_LENGTH, len(data))
	conn.RegisterAuthorizer(func(action int, _, _, _ string) int {
		if action == sqlite3.SQLITE_SELECT || action == sqlite3.SQLITE_READ {
			return sqlite3.SQLITE_OK
		}
		return sqlite3.SQLITE_DENY
	})
	return nil
}

func (g *geoPackage) findTables(ctx context.Context) error {
	var tables []struct{ Name, SQL string }
	if err := g.conn.SelectContext(ctx, &tables, `SELECT name, sql FROM sqlite_schema WHERE type = 'table'`); err != nil {
		return err
	}
	g.tables = map[string]bool{}
	for _, table := range tables {
		g.tables[strings.ToLower(table.Name)] = strings.HasPrefix(table.SQL, "CREATE TABLE ")
	}
	if !g.tables["gpkg_geometry_columns"] || !g.tables["gpkg_spatial_ref_sys"] {
		return invalid("this SQLite database is not a GeoPackage with features")
	}
	return nil
}

func (g *geoPackage) layers(ctx context.Context) error {
	const maxLayers = 1000
	var layers []layer
	err := g.conn.SelectContext(ctx, &layers, `
		SELECT table_name AS "table", column_name AS "column", organization, organization_coordsys_id AS code, definition
		FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id) LIMIT ?`, maxLayers+1)
	if len(layers) > maxLayers {
		return invalid("the GeoPackage has more than %d layers", maxLayers)
	}
	for n := 0; n < len(layers) && err == nil; n++ {
		if l := layers[n]; g.tables[strings.ToLower(l.Table)] {
			err = g.in(func() (system, error) { return l.system, g.features(ctx, l) })
		} else {
			g.linesErr = invalid("the layer %.100q of the GeoPackage is not a table: export it to a file of its own", l.Table)
		}
	}
	return err
}

func (l layer) system() (crs.System, error) {
	if !l.Definition.Valid {
		return nil, invalid("the GeoPackage does not define the coordinate system of its layer %.100q", l.Table)
	}
	undefined := strings.EqualFold(l.Definition.String, "undefined")
	if strings.EqualFold(l.Organization.String, "EPSG") {
		if system, err := crs.FromCode(int(l.Code.Int64)); err == nil || undefined {
			return system, err
		}
	}
	if undefined && l.Code.Int64 <= 0 || strings.HasPrefix(l.Definition.String, `LOCAL_CS["Undefined`) {
		return crs.Degrees, nil // none is stated
	}
	return crs.FromWKT(l.Definition.String)
}

func (g *geoPackage) features(ctx context.Context, l layer) error {
	quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
	rows, err := g.conn.QueryContext(ctx, "SELECT "+quote(l.Column)+" FROM "+quote(l.Table))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var blob sql.RawBytes
		if err := rows.Scan(&blob); err != nil {
			return err
		}
		if err := g.geoPackageGeometry(blob); err != nil {
			return err
		}
	}
	return rows.Err()
}

// geoPackageGeometry skips the header, whose flags give the size of its envelope, and reads the WKB.
func (r *reader) geoPackageGeometry(blob []byte) error {
	if err := r.count(1); err != nil || len(blob) == 0 {
		return err
	}
	if len(blob) >= 8 && string(blob[:2]) == "GP" {
		if start := 8 + [8]int{0, 32, 48, 48, 64}[blob[3]>>1&7]; start <= len(blob) {
			p := wkbParser{reader: r, rest: blob[start:]}
			p.geometry(0)
			return p.err
		}
	}
	return invalid("the GeoPackage has a damaged geometry")
}
