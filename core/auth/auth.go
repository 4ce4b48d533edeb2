// Package auth knows who is asking, and what they may do: users, their passwords and keys,
// sessions, share links, the admin token, and the record of what each has changed.
//
// Nothing is cached, so whatever is revoked stops working on every node at once.
package auth

import (
	"crypto/sha256"
	"encoding/hex"

	"freshet/core/db"
)

// Accounts holds the stores of one database.
type Accounts struct {
	Users     Users
	Passwords Passwords
	Keys      Keys
	Sessions  Sessions
	Shares    Shares
	Audit     Audit
}

// New returns them.
func New(database *db.DB) Accounts {
	return Accounts{Users{database}, Passwords{database}, Keys{database}, Sessions{database}, Shares{database}, Audit{database}}
}

// Role says what a caller may do.
type Role string

// The roles.
const (
	RoleGuest Role = ""
	RoleUser  Role = "user"
	RoleAdmin Role = "admin"
)

// Via is how a caller is known.
type Via string

// The ways.
const (
	ViaLoopback    Via = "loopback" // the server has no token, so this machine may do everything
	ViaToken       Via = "admin token"
	ViaPassword    Via = "password"
	ViaKey         Via = "key"
	ViaInvitation  Via = "invitation"
	ViaCommandLine Via = "command line"
)

// Caller is who sent a request. The zero value is a visitor. Two that are equal see the same pages.
type Caller struct {
	Role     Role
	Via      Via
	SignedIn bool // has a session

	UserID int64 // 0 unless it is a user
	Name   string

	KeyID    int64
	ReadOnly bool
	Expiring bool

	Share Share // by whose link a visitor came
}

// IsAdmin reports whether the caller may see everything.
func (c Caller) IsAdmin() bool { return c.Role == RoleAdmin }

// IsGuest reports whether nobody knows the caller.
func (c Caller) IsGuest() bool { return c.Role == RoleGuest }

// MayWrite reports whether the caller may change anything at all.
func (c Caller) MayWrite() bool { return !c.IsGuest() && !c.ReadOnly }

// MayChange reports whether the caller may change what a user owns. The owner 0 is nobody.
func (c Caller) MayChange(owner int64) bool {
	return c.MayWrite() && (c.IsAdmin() || owner != 0 && owner == c.UserID)
}

// IsNamed reports whether the caller is the user of a name.
func (c Caller) IsNamed(name string) bool { return c.UserID != 0 && Fold(c.Name) == Fold(name) }

// hash is for secrets that are too long to guess, and so need no slow one.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
