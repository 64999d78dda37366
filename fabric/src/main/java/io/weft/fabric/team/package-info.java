/** Internal: teams, their symmetric buffers and their collectives. */
package io.weft.fabric.team;
