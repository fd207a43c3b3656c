package org.tovrin.app.models

import android.app.Notification
import android.app.NotificationChannel
import android.app.NotificationManager
import android.app.PendingIntent
import android.app.Service
import android.content.Intent
import android.os.IBinder
import android.os.PowerManager
import org.tovrin.app.R
import org.tovrin.app.TovrinApp

/** Keeps the app running and the phone awake for as long as there are transfers. */
class TransferService : Service() {
    private val app get() = application as TovrinApp
    private val wakeLock by lazy {
        getSystemService(PowerManager::class.java)!!.newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "tovrin:transfers")
    }
    private val stopIfIdle = Runnable { if (app.transfers.running.isEmpty()) stopSelf() }

    override fun onCreate() {
        val title = getString(R.string.transfers)
        getSystemService(NotificationManager::class.java)!!
            .createNotificationChannel(NotificationChannel(CHANNEL, title, NotificationManager.IMPORTANCE_LOW))
        val launch = packageManager.getLaunchIntentForPackage(packageName)
        val notification = Notification.Builder(this, CHANNEL)
            .setSmallIcon(R.drawable.letter)
            .setContentTitle(title)
            .setContentIntent(PendingIntent.getActivity(this, 0, launch, PendingIntent.FLAG_IMMUTABLE))
        startForeground(1, notification.build())
        wakeLock.acquire(MOST_MILLISECONDS)
        app.observers += stopIfIdle
    }

    override fun onStartCommand(intent: Intent?, flags: Int, startId: Int): Int {
        stopIfIdle.run()
        return START_NOT_STICKY
    }

    override fun onTimeout(startId: Int, fgsType: Int) {
        app.transfers.running.forEach { it.isStopped = true }
        stopSelf()
    }

    override fun onDestroy() {
        app.observers -= stopIfIdle
        if (wakeLock.isHeld) wakeLock.release()
    }

    override fun onBind(intent: Intent?): IBinder? = null

    private companion object {
        const val CHANNEL = "transfers"
        const val MOST_MILLISECONDS = 6 * 3_600_000L // which is what Android 15 allows such a service
    }
}
