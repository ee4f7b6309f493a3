#ifndef XTC_APP_LOG_H
#define XTC_APP_LOG_H

/* Reads XTC_LOG_LEVEL and XTC_LOG_FORMAT, unless that has been done. */
void xtc__log_configure(void);

#endif
