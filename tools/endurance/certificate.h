#ifndef TOOLS_ENDURANCE_CERTIFICATE_H
#define TOOLS_ENDURANCE_CERTIFICATE_H

/* Writes a new key and a self-signed certificate for localhost, which lasts for a year. */
void certificate_write(const char *path);

#endif
