package catalyst

import "time"

// Hurry shortens every wait for a server.
func (c *Client) Hurry(wait time.Duration) {
	c.limits.firstFileByte, c.limits.firstJSONByte, c.limits.idle, c.limits.grace = wait, wait, wait, wait
}

// LimitJSON lowers the size of the largest JSON reply.
func (c *Client) LimitJSON(size int64) { c.limits.json = size }

// RefusePrivate is the check of each address that a redirect leads to.
func RefusePrivate(address string) error { return refusePrivate("tcp", address, nil) }
