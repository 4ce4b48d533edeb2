package export

import (
	"context"
	"database/sql/driver"
	"net/url"
	"path/filepath"

	"github.com/mattn/go-sqlite3"
)

// maxStatements is the most prepared statements that are kept.
const maxStatements = 1000

// database is one SQLite connection. It leaves out database/sql, whose work for each row
// costs as much as SQLite's. After an error it does nothing, so a caller checks err once.
type database struct {
	conn       *sqlite3.SQLiteConn
	statements map[string]driver.Stmt
	args       []driver.NamedValue
	err        error
}

func openDatabase(path string) (*database, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	conn, err := new(sqlite3.SQLiteDriver).Open((&url.URL{Scheme: "file", Path: path, RawQuery: "_mutex=no"}).String())
	if err != nil {
		return nil, err
	}
	return &database{conn: conn.(*sqlite3.SQLiteConn), statements: map[string]driver.Stmt{}}, nil
}

// script runs any number of statements that take no values.
func (d *database) script(text string) {
	if d.err == nil {
		_, d.err = d.conn.ExecContext(context.Background(), text, nil)
	}
}

// exec runs one statement. It takes no context, which would cost a goroutine for each row.
func (d *database) exec(query string, values ...driver.Value) {
	statement := d.prepare(query)
	if d.err != nil {
		return
	}
	d.args = d.args[:0]
	for i, value := range values {
		d.args = append(d.args, driver.NamedValue{Ordinal: i + 1, Value: value})
	}
	_, d.err = statement.(driver.StmtExecContext).ExecContext(context.Background(), d.args)
}

func (d *database) prepare(query string) driver.Stmt {
	statement := d.statements[query]
	if statement != nil || d.err != nil {
		return statement
	}
	if len(d.statements) == maxStatements {
		d.closeStatements()
	}
	if statement, d.err = d.conn.PrepareContext(context.Background(), query); d.err == nil {
		d.statements[query] = statement
	}
	return statement
}

func (d *database) closeStatements() {
	for _, statement := range d.statements {
		statement.Close()
	}
	clear(d.statements)
}

func (d *database) close() error {
	d.closeStatements()
	return d.conn.Close()
}
