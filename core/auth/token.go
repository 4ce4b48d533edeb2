package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"freshet/core/disk"
	"freshet/core/textio"
)

// TokenFile is the name of the admin token's file in the data folder.
const TokenFile = "admin-token"

// LoadTokens is ReadTokens, but makes a token if there is no such file.
func LoadTokens(path string) (tokens []string, made bool, err error) {
	if tokens, err = ReadTokens(path); errors.Is(err, os.ErrNotExist) {
		tokens = []string{rand.Text()}
		return tokens, true, saveTokens(path, tokens)
	}
	return tokens, false, err
}

// RotateToken puts a new token in the file, which running servers notice.
func RotateToken(path string, keepOld bool) (string, error) {
	old, err := ReadTokens(path)
	if err != nil {
		return "", err
	}
	tokens := []string{rand.Text()}
	if keepOld {
		tokens = append(tokens, old[0])
	}
	return tokens[0], saveTokens(path, tokens)
}

// ReadTokens returns the tokens in the file at path: the current one, and then
// any old ones that still work.
func ReadTokens(path string) (tokens []string, err error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the admin token: %w", err)
	}
	for line := range strings.Lines(string(textio.Decode(saved))) {
		if line = strings.TrimSpace(line); line != "" {
			tokens = append(tokens, line)
		}
	}
	if len(tokens) == 0 {
		return nil, fmt.Errorf("%s holds no token; delete it to get a new one", path)
	}
	return tokens, nil
}

// saveTokens writes a file that only the folder's owner can read, even if root runs it.
func saveTokens(path string, tokens []string) error {
	err := disk.Write(path, func(file *os.File) error {
		var folder unix.Stat_t
		if unix.Stat(filepath.Dir(path), &folder) == nil {
			_ = file.Chown(int(folder.Uid), -1) // only root can, and only root needs to
		}
		if err := file.Chmod(0o600); err != nil {
			return err
		}
		_, err := fmt.Fprintln(file, strings.Join(tokens, "\n"))
		return err
	})
	if err != nil {
		return fmt.Errorf("save the admin token: %w", err)
	}
	return nil
}
