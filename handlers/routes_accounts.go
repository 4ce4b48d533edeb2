package handlers

// accountRoutes is the part of the table for users, keys, the audit log, and a task's share link and webhooks.
func accountRoutes(all Overview, server ServerHandlers) []Route {
	users, sharing := all.Users(), Sharing{all.Site, all.Extracts, all.Accounts.Shares, all.Ledger.Outbox}
	none, plain := Known{}, Reply{}
	return []Route{
		{post, "/api/users", Admin, users.Create, inBody(append([]string{"name"}, userFields...)...).require("name"), api("Users", "Add a user, and get the link that invites them", invitedJSON{})},
		{get, "/api/users", Admin, users.List, none, api("Users", "List the users", []userJSON{})},
		{get, "/api/users/:name", Self, users.Get, none, api("Users", "Get a user, with their budget and what they use of it", userJSON{})},
		{patch, "/api/users/:name", Admin, users.Change, inBody(userFields...), api("Users", "Change a user's role or budget", userJSON{})},
		{del, "/api/users/:name", Admin, users.Delete, none, api("Users", "Delete a user; their tasks stay, with no owner", outcome{})},
		{del, "/api/users", Admin, users.Delete, inBodyOrQuery("name").require("name"), api("Users", "Delete a user", outcome{})},
		{post, "/api/users/:name/invitation", Admin, users.Reset, none, api("Users", "End a user's password, and invite them again", invitedJSON{})},
		{post, "/api/users/:name/keys", Self, users.CreateKey, inBody(keyFields...).require("label"), api("Users", "Make a key, which is shown only here", newKeyJSON{})},
		{get, "/api/users/:name/keys", Self, users.Keys, none, api("Users", "List a user's keys", []keyJSON{})},
		{del, "/api/users/:name/keys/:id", Self, users.RevokeKey, none, api("Users", "Revoke a key", outcome{})},
		{post, "/api/reinstate", Admin, users.Reinstate, none, api("Users", "Let the passwords, keys and share links that a restore suspended work again", outcome{})},
		{get, "/api/audit", Admin, users.Audit, inPagedQuery("user"), api("Users", "List the changes and sign-ins, newest first", []entryJSON{})},

		{get, "/users", Admin, users.ListPage, none, plain},
		{post, "/users", Admin, users.SubmitNew, inBody("name", "role"), plain},
		{get, "/users/:name", Self, users.Page, none, plain},
		{post, "/users/:name/edit", Admin, users.SubmitEdit, inBody(userFields...), plain},
		{post, "/users/:name/invitation", Admin, users.SubmitReset, none, plain},
		{get, "/users/:name/delete", Admin, users.DeletePage, none, plain},
		{post, "/users/:name/delete", Admin, users.SubmitDelete, none, plain},
		{post, "/users/:name/password", Self, server.ChangePassword, inBody("current", "password"), Reply{OwnAudit: true}},
		{post, "/users/:name/keys", Self, users.SubmitKey, inBody(keyFields...), plain},
		{post, "/users/:name/keys/:id/revoke", Self, users.SubmitRevoke, none, plain},
		{post, "/reinstate", Admin, users.SubmitReinstate, none, plain},
		{get, "/audit", Admin, users.AuditPage, none, plain},
		{get, "/invitation", Public, users.InvitationPage, none, plain},
		{post, "/invitation", SameOrigin, server.Accept, inBody("code", "name", "password"), Reply{OwnAudit: true}},

		{get, "/api/tasks/:id/share", Owner, sharing.Share, none, api("Sharing", "Get a task's share link", shareJSON{})},
		{post, "/api/tasks/:id/share", Owner, sharing.ReplaceShare, none, api("Sharing", "Make a share link, and end the one before", shareJSON{})},
		{del, "/api/tasks/:id/share", Owner, sharing.RemoveShare, none, api("Sharing", "End a task's share link", outcome{})},
		{get, "/api/tasks/:id/webhooks", Owner, sharing.Webhooks, none, api("Sharing", "List a task's webhooks", []webhookJSON{})},
		{post, "/api/tasks/:id/webhooks", Owner, sharing.AddWebhook, inBody("url").require("url"), api("Sharing", "Add a webhook, whose secret is shown only here", newWebhookJSON{})},
		{del, "/api/tasks/:id/webhooks/:webhook", Owner, sharing.RemoveWebhook, none, api("Sharing", "Remove a webhook", outcome{})},

		{get, "/tasks/:id/sharing", Owner, sharing.Page, none, plain},
		{post, "/tasks/:id/share", Owner, sharing.SubmitReplaceShare, none, plain},
		{post, "/tasks/:id/share/remove", Owner, sharing.SubmitRemoveShare, none, plain},
		{post, "/tasks/:id/webhooks", Owner, sharing.SubmitWebhook, inBody("url"), plain},
		{post, "/tasks/:id/webhooks/:webhook/remove", Owner, sharing.SubmitRemoveWebhook, none, plain},
	}
}
