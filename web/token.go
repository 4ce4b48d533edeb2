package web

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/disk"
	"freshet/handlers"
)

const tokenParameter = handlers.TokenField

// LoadToken returns the token in the file at path. If there is no such file it
// makes a token, and saves it there for its owner's eyes only.
func LoadToken(path string) (token string, made bool, err error) {
	saved, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		token = rand.Text()
		return token, true, saveToken(path, token)
	} else if err != nil {
		return "", false, fmt.Errorf("read the admin token: %w", err)
	}
	if token = strings.TrimSpace(strings.TrimPrefix(string(saved), "\ufeff")); token == "" {
		return "", false, fmt.Errorf("%s holds no token; delete it to get a new one", path)
	}
	return token, false, nil
}

func saveToken(path, token string) error {
	err := disk.Write(path, func(file *os.File) error {
		if err := file.Chmod(0o600); err != nil {
			return err
		}
		_, err := fmt.Fprintln(file, token)
		return err
	})
	if err != nil {
		return fmt.Errorf("save the admin token: %w", err)
	}
	return nil
}

func (s *Server) hasToken(c echo.Context) bool {
	return slices.ContainsFunc(offeredTokens(c), s.isToken)
}

// offeredTokens returns what the request gives as the token, in any place.
func offeredTokens(c echo.Context) []string {
	offers := []string{c.QueryParam(tokenParameter), bodyField(c, tokenParameter)}
	scheme, bearer, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if strings.EqualFold(scheme, "Bearer") {
		offers = append(offers, bearer)
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return offer == "" })
}

// isToken allows for spaces pasted around the token, and for a base64 token put
// in a URL unescaped, whose plus signs arrive as spaces.
func (s *Server) isToken(offer string) bool {
	return sameSecret(strings.TrimSpace(offer), s.opts.Token) || sameSecret(strings.ReplaceAll(offer, " ", "+"), s.opts.Token)
}

// sameSecret compares digests, so that its time reveals not even a length.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}
